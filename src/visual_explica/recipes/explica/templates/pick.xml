<!-- The picking screen. Its CSS targets class names of the Label Studio release that `label-studio` installs. -->
<View className="pick">
  <Style>
    .lsf-sidepanels__wrapper { display: none !important; }
    .lsf-sidepanels { padding: 0 !important; }

    .pick { --tile: calc((100vh - 365px) / 2); }
    .pick .sentence .lsf-htx-richtext { font-size: 26px; font-weight: 600; line-height: 1.25; }
    .pick .note .lsf-htx-richtext { min-height: 22px; font-size: 15px; font-weight: 600; line-height: 22px; color: #c25e00; }

    .pick .tiles .lsf-choices { display: grid !important; grid-template-columns: repeat(5, minmax(0, 1fr)); gap: 6px; margin: 4px 0 8px; }
    .pick .tiles .lsf-choices:not(:has(.lsf-choice:nth-child(6))) { grid-template-columns: repeat(4, minmax(0, 1fr)); --tile: calc((100vh - 365px) * 0.85); }
    .pick .tiles .lsf-choice, .pick .tiles .lsf-choice__item { display: block; width: 100%; margin: 0; padding: 0; }
    .pick .tiles label { display: block; position: relative; width: 100%; min-height: 36px; margin: 0; border: 4px solid transparent; border-radius: 6px; background: #8882; }
    .pick .tiles label:has(img) { height: calc(var(--tile) + 8px); }
    .pick .tiles label::after { display: none; }
    .pick .tiles label span { padding: 0; }
    .pick .tiles img { display: block; width: 100%; height: var(--tile); object-fit: contain; }
    .pick .tiles .ant-radio { position: absolute; opacity: 0; }
    .pick .tiles .lsf-hint { position: absolute; top: 0; left: 0; padding: 5px 7px; font-size: 18px; line-height: 1; color: #fff; background: #000c; }
    .pick .tiles .ant-radio-wrapper-checked { border-color: #0a7d35; background: #0a7d3544; }
    .pick .tiles .ant-radio-wrapper-checked .lsf-hint { background: #0a7d35; }
    .pick .tiles .lsf-choice:last-child { grid-column: 1 / -1; }
    .pick .tiles .lsf-choice:last-child label { padding-left: 48px; font-size: 18px; line-height: 28px; }

    .pick .footer { display: grid; grid-template-columns: 1fr auto; gap: 16px; align-items: start; }
    .pick:has(.zoom input:checked) .tiles .ant-radio-wrapper-checked img {
      position: fixed; z-index: 50; top: 100px; left: 10vw; width: 80vw; height: calc(100vh - 175px);
      background: #111; outline: 4px solid #0a7d35;
    }
  </Style>
  <View className="sentence"><Text name="sentence" value="$sentence"/></View>
  <View className="note"><Text name="note" value="$note"/></View>
  <View className="tiles">
    <Choices name="pick" toName="sentence" value="$options" choice="single-radio" layout="inline" required="true"
             requiredMessage="Press a picture's key, or X if none fits."/>
  </View>
  <View className="footer">
    <View>
      <TextArea name="query" toName="sentence" rows="1" maxSubmissions="1" editable="true"
                placeholder="None fits? Click here, type a better search, press Enter, then Ctrl+Enter"/>
    </View>
    <View className="zoom">
      <Choices name="zoom" toName="sentence" choice="multiple" layout="inline">
        <Choice value="Enlarge my pick" hotkey="z"/>
      </Choices>
    </View>
  </View>
</View>
