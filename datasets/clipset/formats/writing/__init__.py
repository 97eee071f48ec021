"""Annotated clips in other tools' formats. docs/guides/share.md describes each."""
