package store

// A Subject is what a run or a job is about: a lottery, an index, an inbox or another run.
// Only their own AsSubject makes one, so a name that someone typed cannot pass for it.
type Subject string

// ID returns the id of the thing.
func (s Subject) ID() string { return string(s) }

// AsSubject is the lottery as the subject of its draws and imports.
func (l Lottery) AsSubject() Subject { return Subject(l.ID) }

// AsSubject is the index as the subject of its rebuilds, refreshes and jobs.
func (x Index) AsSubject() Subject { return Subject(x.ID) }

// AsSubject is the inbox as the subject of the runs that deal with its dead letters.
func (in Inbox) AsSubject() Subject { return Subject(in.ID) }

// AsSubject is the run as the subject of one that undoes or applies it.
func (r Run) AsSubject() Subject { return Subject(r.ID) }
