"""Problems, scores, and scoring a population."""
