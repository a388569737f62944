"""The proof that an export is as accurate as its original."""
