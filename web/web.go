// Package web holds the templates and static files, which are built into the programs.
package web

import "embed"

// Templates has one file for each page, and under parts/ what the pages share.
//
//go:embed templates
var Templates embed.FS

// Static is served as it is.
//
//go:embed static
var Static embed.FS
