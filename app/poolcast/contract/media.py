"""The media types of tables."""

JSON = "application/json"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.file"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HTML = "text/html"
SVG = "image/svg+xml"
PNG = "image/png"
FORM = "multipart/form-data"

SUMMARY_HEADER = "x-poolcast-summary"
