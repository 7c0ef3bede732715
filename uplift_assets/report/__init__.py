"""Text, figures and the page. No statistics are computed here."""
