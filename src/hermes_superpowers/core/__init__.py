"""Infrastructure that every feature uses: files, locks, processes, records and redaction."""
