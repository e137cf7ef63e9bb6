"""The media types of requests and answers."""

JSON = "application/json"
PROBLEM = "application/problem+json"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.file"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HTML = "text/html"
SVG = "image/svg+xml"
PNG = "image/png"
FORM = "multipart/form-data"

FILES_HEADER = "x-poolcast-files"
SUMMARY_HEADER = "x-poolcast-summary"


def bare(content_type: str) -> str:
    """Without its parameters."""
    return content_type.partition(";")[0].strip().lower()
