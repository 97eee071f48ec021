"""A dataset as a folder for the Hugging Face Hub. docs/publishing.md is the guide."""
