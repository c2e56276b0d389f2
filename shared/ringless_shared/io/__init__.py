"""Reading and writing files: tables, dates, lists of media, and writes that survive a power cut."""
