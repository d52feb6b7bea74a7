"""Tables, figures and HTML reports. Nothing is re-exported, because Matplotlib is slow to import."""
