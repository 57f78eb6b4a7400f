"""How campaigns scale: with cores, with machines, with time and with the corpus."""
