package toolbox

import "path/filepath"

const inspectorPin = "@modelcontextprotocol/inspector@2.19.0"

// Inspector returns the script of the reference MCP client, for Node to run.
func (b Box) Inspector() (string, error) {
	dir, err := b.Packages("inspector", inspectorPin)
	return filepath.Join(dir, "node_modules", ".bin", "mcp-inspector"), err
}
