package lake

import "path"

// Post durably creates or replaces the file at a path within the warehouse. A
// reader sees all of it or none. [Lake.Remove] deletes it, given only the path.
func (l *Lake) Post(path string, content []byte) error {
	location, err := l.locate(File{Path: path})
	if err != nil {
		return err
	}
	return l.store.Replace(location, content)
}

// List returns the paths of the files in a folder, sorted. One that does not exist is empty.
func (l *Lake) List(folder string) ([]string, error) {
	location, err := l.locate(File{Path: folder})
	if err != nil {
		return nil, err
	}
	paths, err := l.store.List(location)
	for i, name := range paths {
		paths[i] = path.Join(folder, name)
	}
	return paths, err
}

// Read returns a posted file, or an error that is fs.ErrNotExist.
func (l *Lake) Read(path string) ([]byte, error) {
	location, err := l.locate(File{Path: path})
	if err != nil {
		return nil, err
	}
	return l.store.ReadFile(location)
}
