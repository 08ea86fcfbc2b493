"""Tables in files. Text, workbooks and Parquet all give batches of cells, which one scan makes numbers of."""
