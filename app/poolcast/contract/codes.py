"""The stable names of what can go wrong."""

from enum import StrEnum, auto


class Code(StrEnum):
    """Each is equal to its name in lower case."""

    # A member
    ZERO_WEIGHT = auto()
    MISSING = auto()
    FAILED = auto()
    WRONG_LENGTH = auto()
    NOT_FINITE = auto()
    CROSSING = auto()
    UNWEIGHTED = auto()
    UNEXPECTED_MEMBER = auto()
    DUPLICATE_MEMBER = auto()
    TOO_FEW_MEMBERS = auto()

    # A request and its options
    MALFORMED_JSON = auto()
    INVALID_REQUEST = auto()
    UNKNOWN_FIELD = auto()
    INVALID_OPTION = auto()
    UNEVEN_LEVELS = auto()
    LIMIT_EXCEEDED = auto()
    TOO_LARGE = auto()

    # A recipe
    UNKNOWN_RECIPE = auto()
    INVALID_RECIPE = auto()
    NEWER_RECIPE = auto()
    RECIPE_CONFLICT = auto()
    FITTED_DATES = auto()

    # A table
    UNREADABLE_TABLE = auto()
    UNWRITABLE_OUTPUT = auto()
    NOT_INSTALLED = auto()
    UNKNOWN_LAYOUT = auto()
    EMPTY_TABLE = auto()
    MISSING_COLUMN = auto()
    DUPLICATE_COLUMN = auto()
    MISSING_MEMBER = auto()
    DIFFERENT_KEYS = auto()
    DIFFERENT_LEVELS = auto()
    NOT_A_NUMBER = auto()
    NOT_A_LEVEL = auto()
    NOT_A_FLAG = auto()
    AMBIGUOUS_NUMBER = auto()
    AMBIGUOUS_COLUMN = auto()
    DIFFERENT_TARGETS = auto()

    # Time
    NOT_A_DATE = auto()
    AMBIGUOUS_DATE = auto()
    AMBIGUOUS_TIMEZONE = auto()
    AMBIGUOUS_FREQUENCY = auto()
    DIFFERENT_CALENDARS = auto()

    # An order
    COVER_REQUIRED = auto()
    TOO_FEW_STEPS = auto()
    STEP_GAP = auto()
    NO_FORECAST = auto()
    STALE_FORECAST = auto()
    NO_ITEM = auto()
    DUPLICATE_ITEM = auto()
    INVALID_ITEM = auto()
    BLANK_ON_HAND = auto()
    BLANK_TERM = auto()

    # A history
    NO_ACTUALS = auto()
    CONFLICTING_ACTUALS = auto()
    TOO_LITTLE_HISTORY = auto()

    # The service
    MALFORMED_BODY = auto()
    UNAUTHORIZED = auto()
    NOT_FOUND = auto()
    METHOD_NOT_ALLOWED = auto()
    NOT_ACCEPTABLE = auto()
    UPLOAD_TIMEOUT = auto()
    UNSUPPORTED_MEDIA_TYPE = auto()
    INTERNAL_ERROR = auto()
    BUSY = auto()
    WARMING_UP = auto()
    SHUTTING_DOWN = auto()

    # Reaching the service or a cluster
    UNREACHABLE = auto()
    BAD_RESPONSE = auto()
    CLUSTER_UNAVAILABLE = auto()

    def __repr__(self) -> str:
        return repr(self.value)
