"""XML within limits, for KML and GPX."""

import io
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import MAX_DEPTH

MAX_ELEMENTS = 300_000


def parse_xml(content: bytes) -> Element:
    """The tree, with namespaces taken off: KML has had four."""
    depth = 0
    try:
        events = ElementTree.iterparse(io.BytesIO(content.lstrip()), ("start", "end"))
        for count, (event, element) in enumerate(events):
            depth += 1 if event == "start" else -1
            element.tag = element.tag.rpartition("}")[2]
            if depth > MAX_DEPTH:
                raise UserError(f"nested deeper than the limit of {MAX_DEPTH} levels")
            if count > 2 * MAX_ELEMENTS:
                raise UserError(f"more than the limit of {MAX_ELEMENTS:,} XML elements")
    except DefusedXmlException:
        raise UserError("it declares an XML entity, which a site has no need of") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"not valid XML: {error}") from None
    return element
