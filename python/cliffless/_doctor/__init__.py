"""The doctor around the core: starting a recording, replays, and the forms of a report."""
