"""A table of figures as a bar chart in SVG: one panel for each column."""

from html import escape

LABEL, PANEL, BAR, ROW, TOP = 130, 190, 135, 22, 56


def bar_chart(title, table):
    columns = list(next(iter(table.values())))
    width, height = LABEL + PANEL * len(columns), TOP + ROW * len(table) + 26
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="8" y="20" font-size="14" font-weight="bold">{escape(title)}</text>',
        f'<text x="8" y="{height - 8}" fill="#666">Shorter is better. Each panel has its own scale.</text>',
    ]
    for number, name in enumerate(table):
        parts.append(f'<text x="8" y="{TOP + ROW * number + 12}">{escape(name)}</text>')
    for panel, column in enumerate(columns):
        left, most = LABEL + PANEL * panel, max(row[column] for row in table.values())
        parts.append(f'<text x="{left}" y="{TOP - 10}" font-weight="bold">{escape(column)}</text>')
        for number, (name, row) in enumerate(table.items()):
            top, length = TOP + ROW * number, row[column] / most * BAR
            colour = "#1f6feb" if name.startswith("modelwire") else "#9aa4ae"
            parts.append(f'<rect x="{left}" y="{top}" width="{length:.1f}" height="16" fill="{colour}"/>')
            parts.append(f'<text x="{left + length + 4:.1f}" y="{top + 12}">{row[column]:.1f}</text>')
    return "\n".join([*parts, "</svg>\n"])
