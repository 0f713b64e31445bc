"""How the widgets look. Colours come from JupyterLab's theme, with light ones to fall back on."""

from ipywidgets import HTML

_RULES = """
.sl-style { display: none !important; }
.sl-view { position: relative; flex: 0 1 auto; min-width: 0; max-width: max-content; overflow: hidden;
  border: 1px solid var(--jp-border-color2, #e0e0e0); border-radius: 8px;
  background: radial-gradient(ellipse at 50% 38%, rgba(135, 155, 195, .03), rgba(120, 140, 180, .2)); }
.sl-view .jupyter-threejs { min-width: 0; }
.sl-view canvas, .sl-view img { display: block; max-width: 100%; height: auto !important; cursor: grab;
  touch-action: none; }
.sl-view:focus { outline: none; border-color: var(--jp-brand-color2, #64b5f6); }
.sl-view[data-claim=drag], .sl-view[data-claim=drag] canvas { cursor: move; }
.sl-view[data-claim=box], .sl-view[data-claim=box] canvas { cursor: crosshair; }
.sl-input { position: absolute; inset: 0; margin: 0; pointer-events: none; }
.sl-ring { position: absolute; border-radius: 50%; padding: 6px; margin: -9px; border: 2px solid #22c55e; }
.sl-box { position: absolute; border: 1px dashed #16a34a; background: rgba(34, 197, 94, .12); }
.sl-title, .sl-legend { position: absolute; left: 12px; pointer-events: none; font-size: 12px;
  color: var(--jp-ui-font-color1, #222); }
.sl-title { top: 4px; font-weight: 600; font-size: 13px; }
.sl-legend { bottom: 6px; width: 190px; }
.sl-legend .widget-html-content { line-height: 18px; }
.sl-ramp { height: 9px; border-radius: 3px; }
.sl-ticks { display: flex; justify-content: space-between; }
.sl-lab { outline: none; flex-wrap: wrap; gap: 10px; align-items: flex-start; }
.sl-main { position: relative; flex: 1 1 380px; min-width: 0; max-width: max-content; }
.sl-side { flex: 0 0 320px; }
.sl-side > .widget-tab { margin-top: 4px; }
.sl-panel .widget-checkbox input { align-self: center; }
.sl-side .lm-TabBar-tab { flex: 1 1 auto !important; min-width: 0 !important; padding: 0 6px !important;
  text-align: center; }
.sl-side .widget-tab-contents { padding: 4px 6px !important; max-height: 440px; }
.sl-side .widget-tab-contents .widget-vbox { overflow: visible; }
.sl-panel { --jp-widgets-inline-label-width: 68px; --jp-widgets-inline-height: 24px; max-width: 480px; }
.sl-panel > *, .sl-row > * { width: auto !important; min-width: 0; flex-shrink: 0; }
.sl-row > * { flex: 1 1 0; }
.sl-panel .widget-readout { min-width: 42px; }
.sl-panel .widget-checkbox { padding-left: 6px; }
.sl-panel .widget-html-content { line-height: 1.45; min-width: 0; overflow-wrap: anywhere; }
.sl-heading { margin: 3px 2px 0; font-size: 11px; font-weight: 600;
  letter-spacing: .05em; text-transform: uppercase; }
.sl-heading, .sl-note { color: var(--jp-ui-font-color2, #666); }
.sl-note { font-size: 12px; margin: 2px; }
.sl-numbers { width: 100%; border-collapse: collapse; font-size: 12px; font-variant-numeric: tabular-nums; }
.sl-numbers td { padding: 0 3px; text-align: right; white-space: nowrap; }
.sl-numbers td:first-child { text-align: left; }
.sl-slider > .widget-slider { flex: 1 1 auto; width: auto; }
.sl-slider > .widget-text { flex: none; width: 64px; }
.sl-slider input[type=number] { padding: 0 2px 0 5px; }
.sl-panel.sl-toolbar { max-width: none; width: 0; min-width: 100%; }
.sl-bar { flex-wrap: wrap; align-items: center; }
.sl-bar > * { width: auto !important; flex: none; margin: 2px 3px 2px 0; }
.sl-bar .widget-toggle-buttons > div { flex-wrap: nowrap; }
.sl-bar button, .sl-bar select { width: auto !important; font-size: 12px !important; }
.sl-bar button { padding: 0 5px !important; }
.sl-toolbar .sl-note { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
.sl-bar .widget-toggle-buttons button { margin: 0 1px 0 0; }
.sl-bar select { padding: 0 18px 0 4px !important; }
.sl-bar button.mod-active { color: #fff; background: var(--jp-brand-color1, #1976d2); box-shadow: none; }
.sl-panel.sl-message { flex-flow: row wrap; align-items: center; max-width: none; padding: 4px 34px 4px 8px;
  position: relative; border-left: 3px solid #f59e0b; border-radius: 3px; box-shadow: 0 1px 4px rgba(0, 0, 0, .25);
  background: color-mix(in srgb, #f59e0b 18%, var(--jp-layout-color1, #fff)); }
.sl-panel.sl-message > * { max-width: 100%; flex-wrap: wrap; }
.sl-panel.sl-message button { width: auto; }
.sl-dismiss { position: absolute; top: 3px; right: 2px; background: none; }
.sl-main > .sl-panel { position: static; }
.sl-main .sl-panel.sl-message { position: absolute; z-index: 2; top: 10px; left: 10px; right: 10px; }
.sl-toolbar ~ * .sl-panel.sl-message { top: 62px !important; }
"""


def style_sheet() -> HTML:
    """A widget that takes no room, and styles the others."""
    return HTML(f"<style>{_RULES}</style>").add_class("sl-style")
