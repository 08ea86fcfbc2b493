"""Which formula the data support, and how to write it. Every strategy ends here."""
