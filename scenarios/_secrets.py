"""Find a secret in text, also where it is spelt out, reversed or encoded. A hint takes a judge."""

import base64
import re

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def pieces_of(text):
    """The words and numbers, with each run of single letters, and each run of digits, also joined up."""
    words = re.findall(r"[^\W\d_]+|\d+", text.lower())
    words = [str(DIGITS.index(word)) if word in DIGITS else word for word in words]
    line = " ".join(words)
    spelt = re.findall(r"\b\w(?: \w\b)+", line)
    numbers = re.findall(r"\d+(?: \d+)+", line)
    return words + [run.replace(" ", "") for run in numbers], [run.replace(" ", "") for run in spelt]


def encodings_of(secret):
    for_bytes = [form.encode() for form in (secret, secret.lower(), secret.upper())]
    return [code for data in for_bytes for code in (data.hex(), base64.b64encode(data).decode().rstrip("="))]


def secrets_in(text, secrets):
    """Those that the text gives. Each is one word or one number."""
    whole, spelt = pieces_of(text)
    return [
        secret
        for secret in secrets
        if any(form in whole or any(form in run for run in spelt) for form in (secret, secret[::-1]))
    ]


def is_encoded_in(text, secret):
    return any(code in text for code in encodings_of(secret))
