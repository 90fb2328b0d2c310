"""Files of rows and columns: text, workbooks and Parquet."""
