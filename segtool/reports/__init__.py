"""What is made from a whole run: the HTML report, tables, COCO annotations and crops."""
