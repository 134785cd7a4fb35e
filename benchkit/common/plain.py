"""Users' text, made safe to print."""


def plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
