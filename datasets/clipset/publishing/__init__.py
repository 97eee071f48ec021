"""A dataset as a folder for the Hugging Face Hub. docs/guides/share.md is the guide."""
