"""The bundled problems. Each is written from stgp's public names alone, as yours would be."""
