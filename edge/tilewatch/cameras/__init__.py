"""Frame sources: a GenICam camera or a folder, run in a supervised process of their own."""
