"""RFID loggers' files, read as columns of text. Each make has a file here, and a place in `log_file.FORMATS`."""
