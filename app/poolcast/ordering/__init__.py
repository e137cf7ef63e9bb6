"""From members to a purchase quantity: demand over the cover, then the order rule."""
