"""What is made from a whole run: the HTML report, the table and COCO annotations."""
