package toolbox

// Inspector returns a directory with the reference MCP client, node_modules/.bin/mcp-inspector.
func (b Box) Inspector() (string, error) {
	return b.Packages("inspector", "@modelcontextprotocol/inspector@2.19.0")
}
