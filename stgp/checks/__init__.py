"""What is checked when a set or a problem is built: closure and sufficiency."""
