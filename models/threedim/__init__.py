"""3DiM (Watson et al., "Novel View Synthesis with Diffusion Models")."""
