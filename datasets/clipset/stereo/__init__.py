"""The steps of multi-view stereo that annotation and the Explicit Model share."""
