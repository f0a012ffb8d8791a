"""From files to segments: what to read, who reads it, and when it is committed."""
