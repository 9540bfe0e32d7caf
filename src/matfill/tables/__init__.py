"""Tables of mixed columns: each column on a latent scale, and Gaussian mixtures for how the columns go together."""
