"""The keys, and the one envelope that encrypts and opens a memory."""
