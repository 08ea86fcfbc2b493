"""One formula at a time: its nodes, its text, and its algebra."""
