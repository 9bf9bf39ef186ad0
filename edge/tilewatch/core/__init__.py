"""What a station decides: which frame is whose, the verdict, and its state. No I/O, threads or clock."""
