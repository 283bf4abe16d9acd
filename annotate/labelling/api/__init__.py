"""The raters' API. What comes in and what goes out have separate serializers."""
