"""The laws that every answer obeys, checked on drawn studies with real fio. They need no model of the truth."""
