"""What is not about clips: the command line, text, thread pools, devices and weights."""
