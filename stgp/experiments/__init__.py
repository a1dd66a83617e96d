"""Many seeds over a grid of settings, and what can honestly be said of them."""
