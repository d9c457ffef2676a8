package manifest_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/jobs/enqueue"
	"steward/internal/manifest"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

const shop = `# The shop's night
jobs:
  - name: Nightly
    kind: workflow
    cron: "0 3 * * *"
    zone: Asia/Shanghai
    timeout: 30m
    expect_every: 25h
    params:
      steps:
        - job: Tags
        - job: Clear
          always: true
  - name: Clear
    kind: purge
    retries: 0
    params:
      patterns: ["cache:*"]
  - name: Tags
    kind: reindex
    params: {index: products}
indexes:
  - name: products
    hashes: "product:*"
    field: tags
  - {name: brands, prefix: "brand:", hashes: "product:*", field: brand, cron: "0  4 * * *"}
inboxes:
  - name: events
    lists: [events]
`

type installation struct {
	*kit.Steward
	t *testing.T
}

func start(t *testing.T, settings app.Settings) installation {
	settings.Target = []string{kit.StartRedis(t).URL}
	return installation{kit.Open(t, settings), t}
}

func (in installation) apply(file string, options manifest.Options) (changes []string) {
	in.t.Helper()
	for _, c := range kit.Must(in.Manifests.Apply(in.t.Context(), kit.Admin, file, options))(in.t).Changes {
		changes = append(changes, c.Action+" "+c.Name)
	}
	return changes
}

func (in installation) export() string {
	return kit.Must(in.Manifests.Export(in.t.Context(), kit.Admin))(in.t)
}

// everything is the export, and how long the audit log is.
func (in installation) everything() string {
	return fmt.Sprint(in.export(), len(kit.Must(in.Store.AuditLog(in.t.Context(), store.AuditFilter{}, store.Page{Limit: 1000}))(in.t)))
}

func TestApplyingTwiceChangesNothingAndAnExportMakesTheSame(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		in := start(t, settings)
		empty, want := in.everything(), []string{"create products", "create brands", "create Tags", "create Clear", "create Nightly", "create events"}
		kit.Equal(t, "a dry run", in.apply(shop, manifest.Options{DryRun: true}), want)
		kit.Equal(t, "after it", in.everything(), empty)
		kit.Equal(t, "the changes", in.apply(shop, manifest.Options{}), want)

		applied, exported := in.everything(), in.export()
		for _, file := range []string{shop, exported, "\uFEFF---\r\n" + strings.ReplaceAll(shop, "\n", "\r\n")} {
			kit.Equal(t, "the changes once more", in.apply(file, manifest.Options{Prune: true}), nil)
		}
		kit.Equal(t, "after those", in.everything(), applied)
		kit.Equal(t, "ids in the export", regexp.MustCompile(`\b[0-9a-z]{16}\b`).FindAllString(exported, -1), nil)

		other := start(t, kit.Settings(t))
		other.apply(exported, manifest.Options{})
		kit.Equal(t, "another installation's export", other.export(), exported)
	})
}

func TestADryRunShowsTheDifference(t *testing.T) {
	t.Parallel()
	in := start(t, kit.Settings(t))
	in.apply(shop, manifest.Options{})
	changed := strings.NewReplacer("cache:*", "page:*", "field: tags", "field: labels").Replace(shop)
	result := kit.Must(in.Manifests.Apply(t.Context(), kit.Admin, changed, manifest.Options{DryRun: true}))(t)
	kit.Contains(t, result.Changes, "-field: tags\n+field: labels", `-    - "cache:*"`, `+    - "page:*"`)

	seen := kit.Admin
	seen.Saw = []access.Revision{result.Revision()}
	in.Apply(`jobs: [{name: Clear, kind: purge, params: {patterns: ["other:*"]}}]`)
	_, err := in.Manifests.Apply(t.Context(), seen, changed, manifest.Options{})
	kit.Says(t, err, "common.stale")
	kit.Equal(t, "the changes", in.apply(changed, manifest.Options{}), []string{"update products", "update Clear"})
}

func TestAFaultGivesItsLineAndChangesNothing(t *testing.T) {
	t.Parallel()
	in := start(t, kit.Settings(t))
	before := in.everything()
	for _, c := range []struct{ from, to, says string }{
		{`"0 3 * * *"`, `"0 25 * * *"`, "Line 5: "},
		{`"0 3 * * *"`, `*/5 * * * *`, "Line 5: Put a value that begins with *"},
		{`["cache:*"]`, `[*:cache]`, "Line 18: Put a value that begins with *"},
		{`"0 3 * * *"`, `@daily`, "Line 5: Put a value that begins with @"},
		{`["cache:*"]`, `[user:${id}:*]`, "Line 18: Put a value"},
		{"job: Tags", "Tags", `"steps" must have an object as item`},
		{"timeout: 30m", "timeout: 30", `Line 7: This entry cannot be read: "timeout" must be text`},
		{"expect_every", "expect", `Line 8: This entry cannot be read: there is no field "expect"`},
		{"patterns", "pattern", "Line 18: "},
		{"job: Clear", "job: Clean", `Line 10: Step 2: there is no saved job "Clean"`},
		{"name: Tags", "name: Clear", `Line 19: The name "Clear" is on line 14 too`},
		{"    retries: 0", "   retries: 0", "Line 16: "},
		{"    retries: 0", "    hooks: [ops]", `Line 16: There is no hook "ops"`},
		{"inboxes:", "inbox:", "Line 27: "},
		{"lists: [events]", "lists: []", "Line 29: "},
		{`"brand:"`, `"tag:"`, "Line 26: "},
		{"field: tags", "field: tags\n    cron: '@daily'", `Line 26: The job "Tags" rebuilds this index`},
		{shop, "# nothing\n", "The file is empty"},
	} {
		_, err := in.Manifests.Apply(t.Context(), kit.Admin, strings.Replace(shop, c.from, c.to, 1), manifest.Options{})
		kit.Contains(t, err, c.says)
		kit.Equal(t, "the installation", in.everything(), before)
	}
}

func TestPruneRemovesOnlyWhatAFileMade(t *testing.T) {
	t.Parallel()
	in := start(t, kit.Settings(t))
	kit.Must(in.Schedule.Save(t.Context(), kit.Admin, "", schedule.Spec{Name: "Clear", Kind: "purge", Params: `{"patterns": ["by hand:*"]}`}))(t)
	in.apply(shop, manifest.Options{})
	kit.Equal(t, "without it", in.apply("jobs: []", manifest.Options{}), nil)

	kit.Must(in.Schedule.Save(t.Context(), kit.Admin, "", schedule.Spec{Name: "Mine", Kind: "workflow", Params: `{"steps": [{"job": "Nightly"}]}`}))(t)
	before := in.everything()
	_, err := in.Manifests.Apply(t.Context(), kit.Admin, "jobs: []", manifest.Options{Prune: true})
	kit.Says(t, err, "manifest.cannot_remove", "job.is_a_step")
	kit.Equal(t, "after a refusal", in.everything(), before)

	kit.OK(t, in.Schedule.Delete(t.Context(), kit.Admin, "Mine", schedule.StopRunning))
	kit.Equal(t, "with it", in.apply("jobs: []", manifest.Options{Prune: true}), []string{"delete events", "delete Nightly", "delete brands", "delete products"})
	kit.Equal(t, "names left", regexp.MustCompile(`name: .*`).FindAllString(in.export(), -1), []string{"name: Clear"})
}

func TestAnyTextComesBackFromAnExport(t *testing.T) {
	t.Parallel()
	in := start(t, kit.Settings(t))
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`([ \n\t\r"'\\#:*&!|>%@{}\[\],?-]|null|no|on|true|1e3|0x1|007|~|é|<<|---|2027-01-04){1,6}`))
	rapid.Check(t, func(rt *rapid.T) {
		payload := strings.ReplaceAll(text.Draw(rt, "payload"), "${", "")
		id := kit.Must(in.Schedule.IDOf(t.Context(), "job"))(rt)
		spec := schedule.Spec{Name: "job", Kind: enqueue.Name, Params: kit.Doc(enqueue.Params{Type: "a", Payload: payload})}
		kit.Must(in.Schedule.Save(t.Context(), kit.Admin, strings.TrimPrefix(id, "job"), spec))(rt)
		exported := in.export()
		spec.Params = kit.Doc(enqueue.Params{Type: "another"})
		kit.Must(in.Schedule.Save(t.Context(), kit.Admin, "job", spec))(rt)
		kit.Must(in.Manifests.Apply(t.Context(), kit.Admin, exported, manifest.Options{}))(rt)
		var got enqueue.Params
		kit.OK(rt, kit.Must(in.Schedule.Get(t.Context(), "job"))(rt).Params.Decode(&got))
		kit.Equal(rt, "the payload in "+exported, got.Payload, payload)
	})
}
