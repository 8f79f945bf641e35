"""The public calls: they check arguments and assemble the layers below."""
