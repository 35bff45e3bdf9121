"""The terms and regroupings that Python proposes to the rules."""
