"""The folders that CTranslate2's converters write."""
