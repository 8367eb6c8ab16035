"""Image sets: from a publisher's files, through TFDS records, to one file of pixels."""
