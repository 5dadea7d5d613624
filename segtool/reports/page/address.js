// The part of the address after # holds the page's state, so that Back and a reload keep it.
const readAddress = () => new URLSearchParams(location.hash.slice(1));

// An empty value is left out.
function addressWith(values) {
  const address = readAddress();
  for (const [key, value] of Object.entries(values)) {
    if (value === "") address.delete(key);
    else address.set(key, value);
  }
  return `#${address}`;
}

const remember = (values) => history.replaceState(history.state, "", addressWith(values));
