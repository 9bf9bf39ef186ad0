"""What a station keeps in its state folder: the journal of results, and the recording of frames."""
