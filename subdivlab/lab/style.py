"""How the widgets look. Colours come from JupyterLab's theme, with light ones to fall back on."""

from ipywidgets import HTML

_RULES = """
.sl-style { display: none !important; }
.sl-view { position: relative; flex: 0 1 auto; min-width: 0; max-width: max-content; overflow: hidden;
  border: 1px solid var(--jp-border-color2, #e0e0e0); border-radius: 8px;
  background: radial-gradient(ellipse at 50% 38%, rgba(135, 155, 195, .03), rgba(120, 140, 180, .2)); }
.sl-view .jupyter-threejs { min-width: 0; }
.sl-view canvas, .sl-view img { display: block; max-width: 100%; height: auto !important; cursor: grab; }
.sl-view.sl-hovering canvas { cursor: move; }
.sl-title, .sl-legend { position: absolute; left: 12px; pointer-events: none; font-size: 12px;
  color: var(--jp-ui-font-color1, #222); }
.sl-title { top: 4px; font-weight: 600; font-size: 13px; }
.sl-legend { bottom: 6px; width: 190px; }
.sl-legend .widget-html-content { line-height: 18px; }
.sl-ramp { height: 9px; border-radius: 3px; }
.sl-ticks { display: flex; justify-content: space-between; }
.sl-lab { flex-wrap: wrap; gap: 10px; align-items: flex-start; }
.sl-main { flex: 1 1 380px; min-width: 0; max-width: max-content; }
.sl-side { flex: 0 0 320px; }
.sl-side > .widget-tab { margin-top: 8px; }
.sl-panel .widget-checkbox input { align-self: center; }
.sl-side .lm-TabBar-tab { flex: 1 1 auto !important; min-width: 0 !important; padding: 0 6px !important;
  text-align: center; }
.sl-side .widget-tab-contents { padding: 8px 6px !important; }
.sl-panel { --jp-widgets-inline-label-width: 68px; max-width: 480px; }
.sl-panel > *, .sl-row > * { width: auto !important; min-width: 0; flex-shrink: 0; }
.sl-row > * { flex: 1 1 0; }
.sl-panel .widget-readout { min-width: 42px; }
.sl-panel .widget-checkbox { padding-left: 6px; }
.sl-panel .widget-html-content { line-height: 1.45; min-width: 0; overflow-wrap: anywhere; }
.sl-heading { margin: 7px 2px 1px; font-size: 11px; font-weight: 600;
  letter-spacing: .05em; text-transform: uppercase; }
.sl-heading, .sl-note { color: var(--jp-ui-font-color2, #666); }
.sl-note { font-size: 12px; margin: 2px; }
.sl-numbers { width: 100%; border-collapse: collapse; font-size: 12px; font-variant-numeric: tabular-nums; }
.sl-numbers td { padding: 0 3px; text-align: right; white-space: nowrap; }
.sl-numbers td:first-child { text-align: left; }
.sl-message { margin: 4px 0; padding: 5px 8px; border-left: 3px solid #f59e0b; border-radius: 3px;
  background: rgba(245, 158, 11, .16); }
"""


def style_sheet() -> HTML:
    """A widget that takes no room, and styles the others."""
    return HTML(f"<style>{_RULES}</style>").add_class("sl-style")
