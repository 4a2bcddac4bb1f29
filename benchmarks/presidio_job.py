"""Mask a JSON list of texts from stdin with Presidio's default analyzer, and print the masked list."""

import json
import sys

import tldextract
from presidio_analyzer import AnalyzerEngine

# The entities that correspond to our kinds. Dates, locations and other identifiers would count against Presidio.
ENTITIES = ["PHONE_NUMBER", "EMAIL_ADDRESS", "CREDIT_CARD", "IBAN_CODE", "US_SSN", "IP_ADDRESS", "PERSON"]


def mask_text(analyzer: AnalyzerEngine, text: str) -> str:
    results = analyzer.analyze(text, language="en", entities=ENTITIES)
    masked_indices = {index for result in results for index in range(result.start, result.end)}
    return "".join("█" if index in masked_indices else character for index, character in enumerate(text))


def main() -> None:
    # The e-mail recognizer would otherwise download the public suffix list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    analyzer = AnalyzerEngine()
    json.dump([mask_text(analyzer, text) for text in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    main()
