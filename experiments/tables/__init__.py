"""From a preset to its table: the runs that it needs, their scores, and the page that shows them."""
