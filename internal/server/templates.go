package server

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"strings"

	"steward/internal/message"
	"steward/web"
)

// templates holds each page in one language, parsed with the layout and the shared parts.
type templates map[string]*template.Template

func parseTemplates(language *message.Language) (templates, error) {
	stamp, err := assetStamp()
	if err != nil {
		return nil, fmt.Errorf("read the static files: %w", err)
	}
	asset := template.FuncMap{"asset": func(name string) string { return "/static/" + name + stamp }}
	shared := template.New("").Funcs(functions).Funcs(asset).Funcs(translator{language}.functions())
	if _, err := shared.ParseFS(web.Templates, "templates/parts/*.html"); err != nil {
		return nil, err
	}
	pages := templates{}
	if err := pages.add(shared, "templates/*.html", ""); err != nil {
		return nil, err
	}
	// Each kind that has fields of its own gets the page "job_form/KIND".
	if err := pages.add(pages["job_form"], "templates/jobs/*.html", "job_form/"); err != nil {
		return nil, err
	}
	// Each kind that changes the keys that match gets the page "sweep/KIND", and its fields in a job's form.
	for prefix, base := range map[string]string{"sweep/": "sweep", "job_form/": "job_form/sweep"} {
		if err := pages.add(pages[base], "templates/sweeps/*.html", prefix); err != nil {
			return nil, err
		}
	}
	for _, page := range pages {
		for _, part := range page.Templates() {
			if part.Tree != nil {
				translateOutput(part.Tree.Root)
			}
		}
	}
	return pages, nil
}

// add makes a page of each file, on top of a base.
func (pages templates) add(base *template.Template, pattern, prefix string) error {
	files, err := fs.Glob(web.Templates, pattern)
	if err != nil {
		return err
	}
	for _, file := range files {
		page, err := template.Must(base.Clone()).ParseFS(web.Templates, file)
		if err != nil {
			return err
		}
		pages[prefix+strings.TrimSuffix(path.Base(file), ".html")] = page
	}
	return nil
}

// assetStamp ends the addresses of the static files, and changes with their content.
func assetStamp() (string, error) {
	sum := sha256.New()
	names, _ := fs.Glob(web.Static, "static/*") // the pattern is well formed
	for _, name := range names {
		content, err := fs.ReadFile(web.Static, name)
		if err != nil {
			return "", err
		}
		sum.Write(content)
	}
	return fmt.Sprintf("?%x", sum.Sum(nil)[:4]), nil
}
