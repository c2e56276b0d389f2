"""The HTML templates. Whatever is put into them is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

templates = Environment(loader=PackageLoader("ringless_server"), autoescape=True, undefined=StrictUndefined)
templates.filters["percent"] = lambda share: f"{share:.1%}"
