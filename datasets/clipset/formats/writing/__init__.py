"""Annotated clips in other tools' formats. docs/export.md describes each."""
