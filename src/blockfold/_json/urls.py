"""URLs that anyone can fetch. For any other, a provider or a browser would act with rights of its own."""


def is_web_url(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))
